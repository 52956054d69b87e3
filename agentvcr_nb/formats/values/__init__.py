"""Fields, times, token counts and messages, however a format spells them."""
