"""Zhao 2017: a rise in EDSS at five years, from up to two years of visits and scans."""
