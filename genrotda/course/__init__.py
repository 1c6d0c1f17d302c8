"""The homework: the students' notebook, made from its solution, and the grading."""
