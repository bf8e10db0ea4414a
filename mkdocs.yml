site_name: gcnkit
site_description: Fast graph convolutional networks, for tables, databases and PyTorch
strict: true
use_directory_urls: false # So that the built site also opens from a folder.
exclude_docs: site/*.py
hooks: [docs/site/command_line.py, docs/site/flags.py]
extra_css: [site/style.css]

theme:
  name: material
  font: false # The pages load nothing from elsewhere.
  features: [content.code.copy, navigation.footer, navigation.sections]

validation:
  anchors: warn
  omitted_files: warn
  unrecognized_links: warn

markdown_extensions:
  - pymdownx.highlight: { pygments_lang_class: true }
  - pymdownx.superfences
  - toc: { permalink: true }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_options:
              returns_multiple_items: false
              returns_named_value: false
              warn_missing_types: false
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 2
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false

nav:
  - Getting started: index.md
  - Examples:
      - Churn from a database: examples/churn.md
      - Classifying papers: examples/papers.md
      - Recommending friends: examples/friends.md
      - Mutagenic molecules: examples/molecules.md
      - Forecasting a river: examples/river.md
      - Speeding up a PyG script: examples/pyg.md
  - Guides:
      - Node classification and regression: training.md
      - Databases: databases.md
      - Link prediction: links.md
      - Graph classification: graphs.md
      - Action recognition: clips.md
      - Scores and explanations: scores.md
      - Putting a model to work: using.md
      - Large graphs: scaling.md
      - GPUs: gpu.md
  - Input:
      - What can be read: input.md
      - Tables: tables.md
      - Columns: columns.md
      - Graph files: graph-files.md
      - Reading a database: databases-input.md
  - PyTorch:
      - Coming from PyG or DGL: from-pyg.md
      - Layers: layers.md
  - How it works:
      - A graph convolution, step by step: tutorial.md
      - Performance: performance.md
      - Accuracy: accuracy.md
      - Architecture: architecture.md
  - Reference:
      - Command line: reference/command-line.md
      - Python: reference/python.md
      - PyTorch modules: reference/nn.md
