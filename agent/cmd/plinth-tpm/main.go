// Command plinth-tpm gives the agent a TPM: the node's own, or a simulated one. It is a program of its
// own so that the agent does not pay for gRPC and the sample boots.
package main

import (
	"log/slog"

	"github.com/urfave/cli/v2"
	deviceapi "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

	"plinth.dev/plinth/agent/deviceplugin"
	"plinth.dev/plinth/agent/simulator"
	"plinth.dev/plinth/pkg/cmdline"
)

func main() {
	cmdline.Main(&cli.App{
		Name: "plinth-tpm", Usage: "give the Plinth agent a TPM",
		Flags:    []cli.Flag{cmdline.LogLevelFlag(slog.LevelInfo)},
		Commands: []*cli.Command{offer(), simulate()},
	})
}

func offer() *cli.Command {
	var p deviceplugin.Plugin
	return &cli.Command{
		Name: "offer", Usage: "offer the node's TPM and securityfs to the kubelet, as a device plugin",
		Flags: []cli.Flag{
			&cli.StringFlag{Destination: &p.Resource, Name: "resource", Required: true, Usage: "the extended resource's `NAME`"},
			&cli.StringFlag{Destination: &p.TPM, Name: "tpm", Required: true, Usage: "the node's `PATH` of the TPM's device, or of an emulator's socket"},
			&cli.StringFlag{Destination: &p.SecurityFS, Name: "securityfs", Required: true, Usage: "the node's `PATH` of securityfs"},
			&cli.StringFlag{Destination: &p.Root, Name: "host-root", Value: "/host", Usage: "the `FOLDER` under which those paths can be seen"},
			&cli.StringFlag{Destination: &p.Dir, Name: "plugin-dir", Value: deviceapi.DevicePluginPath, Usage: "the `FOLDER` with the kubelet's socket"},
		},
		Action: func(c *cli.Context) error {
			p.Log = cmdline.Logger(c)
			p.Run(c.Context)
			return nil
		},
	}
}

func simulate() *cli.Command {
	var s simulator.Simulator
	return &cli.Command{
		Name: "simulate", Usage: "play a TPM and a sample boot, for a trial",
		Flags: []cli.Flag{
			&cli.StringFlag{Destination: &s.Node, Name: "node-name", Required: true, EnvVars: []string{"NODE_NAME"}, Usage: "the `NAME` of the node"},
			&cli.StringFlag{Destination: &s.Dir, Name: "dir", Required: true, Usage: "the `FOLDER` to put tpm.sock and securityfs/ in"},
			&cli.StringFlag{Destination: &s.BootFile, Name: "boot-file", Required: true, Usage: "the `FILE` that names the boot; the machine reboots when it changes"},
		},
		Action: func(c *cli.Context) error {
			s.Log = cmdline.Logger(c)
			return s.Run(c.Context)
		},
	}
}
