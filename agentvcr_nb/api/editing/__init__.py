"""From what is typed in the editor to a fork in the kernel, and to the Python that does the same."""
