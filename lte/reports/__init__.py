"""Figures, tables and pages, made from the small files of run folders."""
