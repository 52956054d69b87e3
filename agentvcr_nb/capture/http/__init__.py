"""HTTP as steps, whichever library sends it. A transport's adapter talks to `exchange`."""
