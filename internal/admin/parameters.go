package admin

import (
	"cmp"
	"encoding/json"
	"math"

	"github.com/warren/warren/internal/catalog"
)

// RabbitMQ keeps these things as parameters, and definitions carry them so.
const (
	limitsComponent         = "vhost-limits"
	limitsParameter         = "limits"
	operatorPolicyComponent = "operator_policy"
	clusterNameParameter    = "cluster_name"
)

// Parameter is a runtime parameter. A global one has no vhost and no component.
type Parameter struct {
	VHost     string          `json:"vhost,omitempty"`
	Component string          `json:"component,omitempty"`
	Name      string          `json:"name"`
	Value     json.RawMessage `json:"value"`
}

func (p *Parameter) setting() *catalog.Parameter {
	return &catalog.Parameter{VHost: p.VHost, Component: p.Component, Name: p.Name, Value: p.Value}
}

func parameterView(p *catalog.Parameter) Parameter {
	return Parameter{p.VHost, p.Component, p.Name, p.Value}
}

func parameterOf[V Limits | PolicySettings](vhost, component, name string, value V) Parameter {
	encoded, _ := json.Marshal(value) // these types always encode
	return Parameter{vhost, component, name, encoded}
}

// Parameters lists the parameters of a component, or with "" of all.
func (u *Actor) Parameters(component, vhost string) ([]Parameter, error) {
	covered, err := u.covers(vhost)
	if err := cmp.Or(u.Require(Policymaker), err); err != nil {
		return nil, err
	}
	c := u.admin.catalog
	all := convert(catalog.All[*catalog.Parameter](c), parameterView)
	for _, p := range catalog.All[*catalog.Policy](c) {
		if p.Operator {
			all = append(all, parameterOf(p.VHost, operatorPolicyComponent, p.Name, policyView(p).PolicySettings))
		}
	}
	for _, s := range catalog.All[*catalog.VHostSettings](c) {
		if len(s.Limits) > 0 {
			all = append(all, parameterOf(s.Name, limitsComponent, limitsParameter, Limits(s.Limits)))
		}
	}
	return keep(all, func(p Parameter) bool { return p.VHost != "" && covered(p.VHost) && matches(component, p.Component) }), nil
}

// Parameter returns a parameter.
func (u *Actor) Parameter(component, vhost, name string) (Parameter, error) {
	all, err := u.Parameters(component, vhost)
	for _, p := range all {
		if p.Component == component && p.VHost == vhost && p.Name == name {
			return p, nil
		}
	}
	return Parameter{}, cmp.Or(err, missing("parameter", name))
}

func (p *Parameter) limits() (catalog.Limits, error) {
	var limits Limits
	err := Decode(p.Value, &limits)
	return catalog.Limits(limits), cmp.Or(err, checkLimits(limits, vhostLimits))
}

func (p *Parameter) operatorPolicy() (*catalog.Policy, error) {
	var s PolicySettings
	if err := Decode(p.Value, &s); err != nil {
		return nil, err
	}
	return s.setting(OperatorPolicy, p.VHost, p.Name)
}

// SetParameter creates or replaces a parameter. Both components that Warren has
// are caps on users, so unlike in RabbitMQ a policymaker cannot set them.
func (u *Actor) SetParameter(p Parameter) (created bool, err error) {
	if err := u.enterAs(Administrator, p.VHost); err != nil {
		return false, err
	}
	switch p.Component {
	case limitsComponent:
		limits, err := p.limits()
		if err != nil {
			return false, err
		}
		err = edit(u, &catalog.VHostSettings{Name: p.VHost}, func(s *catalog.VHostSettings) { created, s.Limits = len(s.Limits) == 0, limits })
		return created, err
	case operatorPolicyComponent:
		policy, err := p.operatorPolicy()
		if err != nil {
			return false, err
		}
		return u.store(policy)
	}
	return false, invalid("component %s not found: Warren has %s and %s", p.Component, limitsComponent, operatorPolicyComponent)
}

// ClearParameter removes a parameter.
func (u *Actor) ClearParameter(component, vhost, name string) error {
	p, err := u.Parameter(component, vhost, name)
	switch {
	case err != nil:
		return err
	case component == operatorPolicyComponent:
		return u.ClearPolicy(OperatorPolicy, vhost, name)
	case component == limitsComponent:
		_, err := u.SetParameter(Parameter{vhost, component, name, json.RawMessage("{}")})
		return err
	}
	return u.remove(p.setting())
}

// GlobalParameters lists the global parameters, by name.
func (u *Actor) GlobalParameters() ([]Parameter, error) {
	if err := u.Require(Policymaker); err != nil {
		return nil, err
	}
	all := catalog.All[*catalog.Parameter](u.admin.catalog)
	return convert(keep(all, func(p *catalog.Parameter) bool { return p.VHost == "" }), parameterView), nil
}

// GlobalParameter returns a global parameter.
func (u *Actor) GlobalParameter(name string) (Parameter, error) {
	p, err := find(u.admin, &catalog.Parameter{Name: name})
	if err := cmp.Or(u.Require(Policymaker), err); err != nil {
		return Parameter{}, err
	}
	return parameterView(p), nil
}

func globalParameter(name string, value json.RawMessage) (*catalog.Parameter, error) {
	if text := ""; name == clusterNameParameter && (json.Unmarshal(value, &text) != nil || text == "" || len(text) > math.MaxUint8) {
		return nil, invalid("the cluster name must be a string of 1 to %d bytes", math.MaxUint8)
	}
	return &catalog.Parameter{Name: name, Value: value}, nil
}

func globalParameterRole(name string) Role {
	if name == clusterNameParameter {
		return Administrator
	}
	return Policymaker
}

// SetGlobalParameter creates or replaces a global parameter.
func (u *Actor) SetGlobalParameter(name string, value json.RawMessage) (created bool, err error) {
	p, err := globalParameter(name, value)
	if err := cmp.Or(u.Require(globalParameterRole(name)), err); err != nil {
		return false, err
	}
	return u.store(p)
}

// ClearGlobalParameter removes a global parameter.
func (u *Actor) ClearGlobalParameter(name string) error {
	if err := u.Require(globalParameterRole(name)); err != nil {
		return err
	}
	return u.remove(&catalog.Parameter{Name: name})
}

// SetClusterName changes the name that clients are told.
func (u *Actor) SetClusterName(name string) error {
	_, err := u.SetGlobalParameter(clusterNameParameter, appendString(nil, []byte(name)))
	return err
}
