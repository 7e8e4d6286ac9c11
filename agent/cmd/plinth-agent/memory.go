package main

import (
	"os"
	"runtime"
	"runtime/debug"
)

// gcPercent is low because the agent's heap is 2 MB and it allocates little: collecting often costs
// next to nothing, on every node of a fleet.
const gcPercent = 25

// economise fits the Go runtime to a small program that mostly waits, unless the environment says otherwise.
func economise() {
	// Nothing serves a heap profile, and its table takes over a megabyte.
	runtime.MemProfileRate = 0
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	// Each processor has its own caches and collector, and a node can have hundreds.
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(1)
	}
}
