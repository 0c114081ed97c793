"""The networks that rlxray trains and stores."""
