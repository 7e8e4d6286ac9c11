package v1alpha1

// SimulatedManufacturer is the maker that a trial's TPM names. No real maker has this code.
const SimulatedManufacturer = "SIM"

// SimulatedLabel is "true" on a Node whose agent says that it has a trial's TPM.
const SimulatedLabel = "platform.plinth.dev/simulated"
