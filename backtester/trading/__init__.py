"""From a fund's real holdings to the trades that reach a strategy's target."""
