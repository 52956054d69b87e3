"""Keeps secrets off the disk: recognises them, swaps them for masks, and puts them back."""
