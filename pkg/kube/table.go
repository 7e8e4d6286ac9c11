package kube

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"plinth.dev/plinth/pkg/api/v1alpha1"
)

// Table holds objects as `kubectl get -o wide` shows them. That is a few dozen bytes each, where the
// objects have kilobytes, so it is the way to look over a whole fleet.
type Table [][]string

// Table returns a row for each object that options select, with the printer columns of these names.
func (c Client[T, P]) Table(ctx context.Context, options metav1.ListOptions, columns ...string) (Table, error) {
	return table(ctx, c.kind, c.request("GET"), options, columns)
}

// NodeNames returns the names of the Nodes that options select, in order.
func (c *Cluster) NodeNames(ctx context.Context, options metav1.ListOptions) ([]string, error) {
	rows, err := table(ctx, schema.GroupVersionKind{Kind: "Node"}, c.CoreV1().RESTClient().Get().Resource("nodes"), options, []string{"Name"})
	return rows.Column(0), err
}

// SelectNodes returns the names of the Nodes that a policy's selector matches: all, or up to a limit.
func (c *Cluster) SelectNodes(ctx context.Context, selector *v1alpha1.Selector, limit int64) ([]string, error) {
	compiled, err := selector.Compile()
	if err != nil {
		return nil, err
	}
	return c.NodeNames(ctx, metav1.ListOptions{LabelSelector: compiled.String(), Limit: limit})
}

// Column returns one cell of each row.
func (t Table) Column(i int) []string {
	cells := make([]string, len(t))
	for n, row := range t {
		cells[n] = row[i]
	}
	return cells
}

func table(ctx context.Context, kind schema.GroupVersionKind, request *rest.Request, options metav1.ListOptions, columns []string) (Table, error) {
	answer, err := send[metav1.Table](ctx, kind, request.
		SetHeader("Accept", "application/json;as=Table;v=v1;g=meta.k8s.io").
		Param("includeObject", string(metav1.IncludeNone)).
		SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion))
	if err != nil || len(answer.Rows) == 0 {
		return nil, err
	}
	positions := map[string]int{}
	for i, definition := range answer.ColumnDefinitions {
		positions[definition.Name] = i
	}
	rows := make(Table, len(answer.Rows))
	for n, row := range answer.Rows {
		rows[n] = make([]string, len(columns))
		for i, column := range columns {
			position, ok := positions[column]
			if !ok || position >= len(row.Cells) {
				return nil, fmt.Errorf("the cluster's %s has no column %s: use the plinth of the chart's version", kind.Kind, column)
			}
			if cell := row.Cells[position]; cell != nil {
				rows[n][i] = fmt.Sprint(cell)
			}
		}
	}
	return rows, nil
}
