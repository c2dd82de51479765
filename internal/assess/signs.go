package assess

// signs is what held at one poll, for the verdicts that look back over the window.
type signs uint16
