"""The commands: their flags, what they show on a console, and the set-up of their process."""
