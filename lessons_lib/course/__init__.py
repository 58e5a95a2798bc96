"""What handles notebooks: editions, upgrades, progress, translation, slides and grading."""
