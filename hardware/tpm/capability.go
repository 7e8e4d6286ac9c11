package tpm

import (
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/google/go-tpm/tpm2"
)

// inLockout is a bit of TPMA_PERMANENT.
const inLockout = 1 << 9

// Info is what a TPM says of itself.
type Info struct {
	// Manufacturer is the maker's code in the TCG's registry, such as IFX or INTC.
	Manufacturer string
	// Firmware is the firmware's version: four numbers with dots between them.
	Firmware string
	// Lockout is not nil while the TPM refuses the keys that are subject to lockout.
	Lockout error
}

// Info describes the TPM.
func (t *TPM) Info() (Info, error) {
	return with(t, "describing itself", func() (Info, error) {
		var values [4]uint32
		for i, property := range []tpm2.TPMPT{tpm2.TPMPTManufacturer, tpm2.TPMPTFirmwareVersion1, tpm2.TPMPTFirmwareVersion2, tpm2.TPMPTPermanent} {
			var err error
			if values[i], err = t.property(property); err != nil {
				return Info{}, err
			}
		}
		maker, major, minor, permanent := values[0], values[1], values[2], values[3]
		info := Info{
			Manufacturer: strings.Trim(string(binary.BigEndian.AppendUint32(nil, maker)), " \x00"),
			Firmware:     fmt.Sprintf("%d.%d.%d.%d", major>>16, uint16(major), minor>>16, uint16(minor)),
		}
		if permanent&inLockout != 0 {
			info.Lockout = t.lockedOut()
		}
		return info, nil
	})
}

// property returns 0 for a property that the TPM does not have.
func (t *TPM) property(property tpm2.TPMPT) (uint32, error) {
	response, err := tpm2.GetCapability{Capability: tpm2.TPMCapTPMProperties, Property: uint32(property), PropertyCount: 1}.Execute(t.plain)
	if err != nil {
		return 0, err
	}
	list, err := response.CapabilityData.Data.TPMProperties()
	// The TPM answers with the first property that it has from the one asked for.
	if err != nil || len(list.TPMProperty) == 0 || list.TPMProperty[0].Property != property {
		return 0, err
	}
	return list.TPMProperty[0].Value, nil
}

// handles lists the handles in use from first to last, in rising order.
func (t *TPM) handles(first, last tpm2.TPMHandle) ([]tpm2.TPMHandle, error) {
	var found []tpm2.TPMHandle
	for {
		response, err := tpm2.GetCapability{Capability: tpm2.TPMCapHandles, Property: uint32(first), PropertyCount: 64}.Execute(t.plain)
		if err != nil {
			return nil, err
		}
		list, err := response.CapabilityData.Data.Handles()
		if err != nil {
			return nil, err
		}
		for _, handle := range list.Handle {
			if handle < first || handle > last {
				return found, nil
			}
			found, first = append(found, handle), handle+1
		}
		if !response.MoreData || len(list.Handle) == 0 {
			return found, nil
		}
	}
}
