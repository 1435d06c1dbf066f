"""From the trials' scores to the recipe of a model, and to what that recipe is worth on new rows."""
