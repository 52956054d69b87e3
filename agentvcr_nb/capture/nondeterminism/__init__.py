"""The clock, chance, `input()` and sleeps: what makes one run of the same code differ from the next."""
