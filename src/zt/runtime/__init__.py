"""One step: assess, judge, commit, hold."""
