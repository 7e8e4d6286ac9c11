package explain

import (
	"strings"

	"plinth.dev/plinth/pkg/reason"
)

// Entry says what one reason means and what to do about it. NODE stands for the node's name, and
// POLICY for that of the policy which it fails.
type Entry struct {
	Code    reason.Code
	Meaning string
	Advice  string
}

// Chapter is a group of reasons that bear on a verdict in the same way.
type Chapter struct {
	Title   string
	Intro   string
	Entries []Entry
}

// Advice returns what to do about a reason on a node under a policy, or "" if there is nothing to do.
func Advice(code reason.Code, node, policy string) string {
	for _, chapter := range Reasons {
		for _, entry := range chapter.Entries {
			if entry.Code == code {
				return strings.NewReplacer("NODE", node, "POLICY", policy).Replace(entry.Advice)
			}
		}
	}
	return ""
}

// Advice that fits several reasons.
const (
	checkAgent = "Check that the agent's pod on the node runs and can reach the aggregator: " +
		"`kubectl get pods -A -o wide -l app.kubernetes.io/name=plinth --field-selector spec.nodeName=NODE`."
	suspectNode = "A working TPM and agent never send this. Treat the node as compromised: reinstall it, or bar its TPM with `plinth revoke NODE`."
	saveLog     = "Save its evidence with `plinth-agent evidence` and read it with `plinth verify`."
	ifIntended  = " Otherwise put the node back as it was and reboot it."
	allowBoot   = "add it to the policy with `plinth policy approve POLICY --node NODE --apply`." + ifIntended
	redeploy    = "Run the agent from the chart's DaemonSet, at the aggregator's version."
)

// Reasons has an entry for every reason.Code. docs/reasons.md is made from it.
var Reasons = []Chapter{
	{"Nothing is wrong", "These go with the verdicts Trusted and Unmanaged.", []Entry{
		{reason.Verified, "Fresh evidence meets every enforcing policy that selects the node.", ""},
		{reason.NoEnforcingPolicy, "No policy in Enforce mode selects the node.",
			"To bring it under enforcement, draft a policy with `plinth policy learn`, try it with `plinth policy test`, and set its mode to Enforce."},
	}},
	{"Nothing is known against the node", "The node is Pending or Stale. It gets nothing new and loses nothing.", []Entry{
		{reason.AwaitingEvidence, "The node has joined, or a policy needs evidence that it has not sent yet.", "This should pass within seconds. " + checkAgent},
		{reason.Rebooted, "The node has rebooted, and has sent no quote since.", "This passes once the agent has started. " + checkAgent},
		{reason.Changed, "The agent or someone else lowered the node's marks, and it has sent no quote since.", "This passes with the next quote. " + checkAgent},
		{reason.UnknownTPM, "The node has proved to hold a TPM, but no CA, pin or approval vouches for it.",
			"If this is the machine's own TPM, run `plinth approve NODE`. For many machines, add their maker's CA to the policy's `endorsement.caBundle`."},
		{reason.PolicyInvalid, "An enforcing policy that selects the node has never compiled.",
			"Mend the field that `kubectl get trustpolicies -o wide` names, or create the ConfigMap that it refers to."},
		{reason.EvidenceExpired, "The last quote, or the external verdict, is older than its expiry.", checkAgent},
	}},
	{"The agent cannot gather evidence", "The agent reports these itself, so nothing proves them.", []Entry{
		{reason.NoTPM, "The node has no TPM 2.0 device, or the agent may not open it.",
			"Switch the TPM on in the firmware, or give the virtual machine one. If it has none, take the node out of the policy's `nodeSelector`."},
		{reason.TPMBusy, "Another program holds the TPM or has filled its memory.",
			"The agent keeps trying. Have every program on the node use `/dev/tpmrm0`, which shares the TPM, and not `/dev/tpm0`."},
		{reason.TPMLockedOut, "The TPM refuses work after too many wrong passwords from another program.",
			"Stop that program, then wait for the TPM to recover or run `tpm2_dictionarylockout --clear-lockout` on the node."},
		{reason.TPMAuthRequired, "The TPM's endorsement hierarchy has a password, which the agent does not know.",
			"Ask whoever set it to remove it, with `tpm2_changeauth -c endorsement -p PASSWORD`."},
		{reason.TPMFailed, "The TPM answered with an error, or not at all.", "Read the agent's log and the kernel's. Power the machine off and on, and update the TPM's firmware."},
		{reason.NoEventLog, "The firmware left no boot log, or the agent may not read it. Only PCR values can be judged.",
			"Boot through UEFI with measured boot on, and check that `/sys/kernel/security/tpm0/binary_bios_measurements` exists. Or pin PCRs in the policy's `boot.allowed`."},
		{reason.NoIMALog, "The kernel keeps no IMA log or measures no files, or the agent may not read the log.", "Boot with an IMA policy such as `ima_policy=tcb`, or drop the policy's `runtime` section."},
	}},
	{"A caller was turned away", "These show in the logs and in `plinth_refusals_total`. A caller that has not proved to be a node changes no verdict.", []Entry{
		{reason.TokenInvalid, "The API server does not accept the caller's token for Plinth's audience.", "Check the node's clock. " + redeploy},
		{reason.NotAnAgent, "The token is not that of an agent's pod.", "Find out who calls from the address in the aggregator's log. " + redeploy},
		{reason.WrongNode, "The token is bound to another node than the caller claims to be.", "Check the agent's `--node-name`. If that is right, the token was stolen: delete the pod that it belongs to."},
		{reason.PodGone, "The pod that the token is bound to was deleted.", "This is normal during a rollout. If it goes on, look for a stray agent process on the node."},
		{reason.NodeGone, "The Node was deleted. Its report stays, so that registering again gains it nothing.", "If the machine is gone for good, run `plinth forget NODE`."},
		{reason.UnsupportedVersion, "The agent speaks another version of the protocol.", redeploy},
		{reason.MessageTooLarge, "A message is over the protocol's limit.", "The aggregator's log has the size and the limit. " + redeploy},
		{reason.MessageMalformed, "A message cannot be read, or came out of turn.", redeploy},
		{reason.RateLimited, "The caller connects or sends too often.", "The agent backs off by itself. If it goes on, look for an agent in a crash loop."},
		{reason.Superseded, "A newer connection from the same node took this one's place.", "This is normal when an agent restarts. If it goes on, look for two agents on the node."},
		{reason.Unavailable, "The aggregator is starting, stopping, or cannot reach the API server.", "The agent tries again by itself. If it goes on, run `plinth status` and read the aggregator's log."},
	}},
	{"The TPM is not accepted as the node's own", "These are about which TPM the node holds, whatever it has booted.", []Entry{
		{reason.BadEndorsementKey, "The endorsement key is not one that stays in a TPM, or its certificate names another key.",
			"Read the certificate with `plinth inspect ekcert`. If the TPM's seed was changed, the certificate is void: ask the machine's maker."},
		{reason.BadAttestationKey, "The attestation key could leave the TPM, or could sign what the TPM did not produce.", suspectNode},
		{reason.ActivationFailed, "The node did not prove that its attestation key is in the TPM that it named.", "Restart the agent's pod. If it fails again, treat the node as compromised."},
		{reason.TPMChanged, "The node holds another TPM than its Enrollment names.",
			"If its TPM or motherboard was swapped, run `plinth approve NODE --replace`. Otherwise another machine is using this node's credentials."},
		{reason.TPMInUse, "The node's TPM is enrolled under another node's name.",
			"If the machine was renamed, run `plinth approve NODE --move`. If it is a clone of a virtual machine, give it a TPM of its own."},
		{reason.Revoked, "An admin has revoked the node's TPM.",
			"If the machine is safe again, run `plinth approve NODE --reinstate`. If it gets another TPM, run `plinth approve NODE --replace`."},
	}},
	{"The evidence is false", "An enrolled node under enforcement is Untrusted until it sends a quote that passes.", []Entry{
		{reason.QuoteMalformed, "The quote is not a TPM quote.", suspectNode},
		{reason.WrongMagic, "The signed data was not produced by a TPM.", suspectNode},
		{reason.BadSignature, "The node's attestation key did not sign the quote.", suspectNode},
		{reason.WrongNonce, "The quote does not answer the aggregator's challenge.", suspectNode},
		{reason.QuoteReplayed, "The quote answers an earlier challenge.", suspectNode},
		{reason.QuoteRelayed, "The quote was made for another node or connection.", "Check that no proxy ends TLS between the agent and the aggregator. If none does, treat the node as compromised."},
		{reason.WrongPCRSelection, "The quote covers other PCRs than were asked for.", "If the firmware's PCR banks were changed, switch the earlier bank on again. Otherwise treat the node as compromised."},
		{reason.WrongPCRValues, "The PCR values sent with the quote are not those that it signs.", suspectNode},
		{reason.NoUsableBank, "The TPM has no PCR bank that the node can be held to.", "Switch the SHA-256 bank on in the firmware, and reboot."},
		{reason.BankUnmeasured, "The firmware measured nothing into a PCR bank, so the OS could have filled it.", "Switch the empty bank off in the firmware, or update the firmware. A policy can accept the risk with `boot.allowUnmeasuredBanks`."},
		{reason.EventLogMalformed, "The boot log cannot be read.", "Read it with `plinth inspect eventlog`, which names the event. A firmware update often mends this."},
		{reason.EventLogMismatch, "The boot log does not replay to the quoted PCRs: it was edited, or something extended a PCR without logging it.",
			"Find out what extended that PCR. " + saveLog + " A reboot restores a node that is otherwise sound."},
		{reason.IMALogMalformed, "The IMA log cannot be read.", "Read it with `plinth inspect ima`, which names the entry."},
		{reason.IMALogMismatch, "The IMA log does not replay to the quoted PCR 10.", saveLog + " Unless another program extends PCR 10, treat the node as compromised."},
		{reason.BootAggregate, "The IMA log belongs to another boot than the quoted PCRs.", saveLog + " Reboot the node through its firmware."},
		{reason.Kexec, "The running kernel was started by kexec, so the boot log describes an earlier one.", "Reboot the node through its firmware."},
	}},
	{"True evidence fails a policy", "Under an enforcing policy the node is Untrusted. An Audit policy only reports it.", []Entry{
		{reason.WeakBank, "The boot or the IMA log is measured with SHA-1 only, which the policy does not accept.",
			"Switch the SHA-256 bank on in the firmware, and run Linux 5.8 or later. A policy can accept the risk with `allowSHA1`."},
		{reason.SecureBootOff, "The policy wants Secure Boot, and the boot log does not prove that it was on.", "Switch Secure Boot on in the firmware, and reboot."},
		{reason.PCRsNotAllowed, "The node's PCRs match no entry of the policy's `boot.allowed`.",
			"If the change is intended, " + allowBoot},
		{reason.FirmwareNotAllowed, "The policy does not list the node's firmware.", "If the update is intended, " + allowBoot},
		{reason.ApplicationNotAllowed, "The policy does not list a boot loader or kernel that the node started.", "If the update is intended, " + allowBoot},
		{reason.CmdlineNotAllowed, "The kernel command line does not meet the policy.", "If the change is intended, " + allowBoot},
		{reason.FileNotAllowed, "The kernel measured a file that the policy's `runtime` section does not allow.",
			"If the file is intended, add it with `plinth policy allowlist LIST --add --node NODE --apply`. Otherwise find out how it got there; the measurement stays until a reboot."},
		{reason.IMAViolation, "A file was open for writing while it was measured, so its digest proves nothing.",
			"Narrow the kernel's IMA policy to files that do not change, or set the policy's `runtime.allowViolations`."},
		{reason.RuleFailed, "One of the policy's `rules` is false, or cannot be evaluated.", "If the node is as intended, change the rule and try it with `plinth policy test`." + ifIntended},
		{reason.ExternalUntrusted, "The external verifier says that the node is not trusted.", "Read the host's report in Intel SecL's verification service."},
		{reason.Silent, "The node stayed unverified past the silence limit, while its kubelet was Ready and other nodes reported.",
			checkAgent + " Find out who stopped it. One passing quote restores the node."},
	}},
}
