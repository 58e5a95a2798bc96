"""Homework that differs for each student: its questions, the papers, and their marking."""
