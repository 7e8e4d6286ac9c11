package wire

// UnsealRequest is what an agent says about the Vaults that it looks after.
type UnsealRequest struct{}

// UnsealReply is what the aggregator says about them.
type UnsealReply struct{}
