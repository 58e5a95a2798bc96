"""The website: build.py runs Sphinx with conf.py, and the other modules extend Sphinx."""
