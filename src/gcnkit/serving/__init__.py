"""A model behind HTTP. Only `app` and `running` need FastAPI and uvicorn."""
