"""What a checker keeps of a run: each module follows one thing, and holds it to its promises."""
