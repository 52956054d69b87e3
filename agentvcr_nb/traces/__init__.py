"""Finds stored runs, and reads them as steps and states."""
