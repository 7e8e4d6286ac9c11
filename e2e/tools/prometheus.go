package tools

import (
	"fmt"
	"regexp"
	"runtime"
)

// PrometheusVersion is Debian 12's. Any later one fits too.
const PrometheusVersion = "2.42.0"

// These check the alerts and the dashboard. conda-forge's package has no promtool.
var (
	Prometheus = prometheus("prometheus")
	Promtool   = prometheus("promtool")
)

func prometheus(name string) Tool {
	return Tool{
		Name: name, Version: PrometheusVersion, unpacked: "prometheus",
		versionArgs: []string{"--version"}, fits: regexp.MustCompile(`version (2\.(4[2-9]|5\d)|3\.\d+)\.`),
		release: &release{
			folder: "https://github.com/prometheus/prometheus/releases/download/v" + PrometheusVersion,
			file:   fmt.Sprintf("prometheus-%s.linux-%s.tar.gz", PrometheusVersion, runtime.GOARCH),
			sums:   "sha256sums.txt",
		},
	}
}
