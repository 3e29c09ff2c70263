"""The main job on a generated stream, with no broker."""
