"""Multiple sclerosis progression risks, updated at every visit, relapse and scan."""
