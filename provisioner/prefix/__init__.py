"""An environment on disk: its layout, markers, contents and replacement."""
