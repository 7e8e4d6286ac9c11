package wire

const (
	// Protocol is the ALPN name, and so the version, of this protocol. It runs over TLS 1.3.
	Protocol = "plinth/1"
	// ServerName is the name in the aggregator's certificate. It is never looked up.
	ServerName = "plinth-aggregator"
	// Audience is the audience of the tokens that callers show to the aggregator.
	Audience = "plinth.dev/aggregator"
)

// The active aggregator says how to reach it in a ConfigMap, so that an agent needs neither DNS nor a
// Service. Its Lease has the same name.
const (
	// EndpointName names the ConfigMap and the Lease, in the aggregator's namespace.
	EndpointName = "plinth-aggregator"
	// EndpointAddress is the key of the host:port that agents dial.
	EndpointAddress = "address"
	// EndpointHTTPS is the key of the host:port of the webhooks and the trust reports.
	EndpointHTTPS = "https"
	// EndpointCA is the key of the CA certificates, in PEM.
	EndpointCA = "ca.crt"
	// EndpointKeys is the key of the JSON Web Key Set that verifies trust reports.
	EndpointKeys = "jwks.json"
	// EndpointStarted is the key of the time that this leader started. It changes even if the address
	// does not, which tells waiting agents to dial now.
	EndpointStarted = "started"
)
