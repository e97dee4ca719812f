"""Imports whole models through torch-mlir."""
