package apply

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// denial matches the API server's own words before those of an admission webhook or policy, which has
// seen the object and chooses the HTTP code.
var denial = regexp.MustCompile(`admission webhook "[^"]*" denied the request|ValidatingAdmissionPolicy '[^']*' (with binding '[^']*' )?denied request`)

// redact drops the text of an answer about the object at ref, if it may quote a Secret's data.
func redact(ref Ref, err error) error {
	answer, isStatus := errors.AsType[*apierrors.StatusError](err)
	if ref.GroupKind != secretKind || !isStatus {
		return err
	}
	status := answer.Status()
	refusal := denial.FindString(status.Message)
	if refusal == "" {
		if code := status.Code; code != http.StatusBadRequest && code != http.StatusUnprocessableEntity && code != http.StatusInternalServerError {
			return err
		}
		var fields []string
		if status.Details != nil {
			for _, cause := range status.Details.Causes {
				fields = append(fields, cause.Field)
			}
		}
		refusal = fmt.Sprintf("the cluster refused it (HTTP %d, fields %v)", status.Code, fields)
	}
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Code: status.Code, Reason: status.Reason, Message: refusal + "; its words are withheld, since they may quote the data",
	}}
}
