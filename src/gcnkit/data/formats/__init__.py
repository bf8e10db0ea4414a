"""Files and objects that describe a whole graph. A module for each format."""
