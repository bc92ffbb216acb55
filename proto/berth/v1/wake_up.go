package berthv1

// WakeUpOutdated is the cause of a WakeUp for pods that still fit nowhere, but whose message would
// now differ. Their retry can wait, and the service goes on watching over them.
const WakeUpOutdated = "outdated"
