"""The network of each kind of data set, and how that data is fed to it."""
