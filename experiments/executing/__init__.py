"""The bundled models that execute programs: their scores, warnings and ablations."""
