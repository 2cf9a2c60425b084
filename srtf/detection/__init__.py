"""`srtf detect`: from footage to scores, events, plots and a page."""
