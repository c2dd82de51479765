// Package azurequeue reads Azure Storage queues and their poison queues.
package azurequeue

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"keda-backlog-exporter/internal/config"
	"keda-backlog-exporter/internal/source/azure"
	"keda-backlog-exporter/internal/source/poll"
	"keda-backlog-exporter/internal/workload"
)

// Settings is the azure_queue section.
type Settings struct {
	Cloud    string            `yaml:"cloud"`
	Accounts []AccountSettings `yaml:"accounts"`
}

const (
	noteUnconfigured  = "The storage account is not listed, so poison messages are unseen. List it under azure_queue in the exporter's configuration file."
	noteUnnamed       = "The trigger or an annotation does not hold a valid queue name."
	noteGuessed       = "The trigger's account cannot be seen, so the queue was matched by name. Give the trigger an accountName, or put account/name in the " + workload.AnnotationQueue + " annotation."
	noteNoPoisonQueue = "There is no -poison queue, as yet. If failed messages go to another, name it in the " + workload.AnnotationDeadLetterQueue + " annotation."
	noteDenied        = "Azure refused the exporter. It needs the Storage Queue Data Reader role on the account, or a current connection string."
	noteNoCredentials = "The exporter has no Azure credentials, so poison messages are unseen. Give it an identity, or check the connection_string_file."
)

var advice = map[workload.Reason]string{workload.StatusDenied: noteDenied, workload.StatusNoCredentials: noteNoCredentials}

var (
	accountName         = regexp.MustCompile(`^[a-z0-9]{3,24}$`)
	queueName           = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{1,61}[a-z0-9]$`)
	accountInConnection = regexp.MustCompile(`(?:^|;)AccountName=([^;]+)`)
)

// Open implements poll.Settings.
func (s *Settings) Open(at config.Place, _ poll.Env) (poll.Source, error) {
	cloud, err := azure.CloudNamed(at.At("cloud"), s.Cloud)
	if err != nil {
		return poll.Source{}, err
	}
	var accounts reader
	names, identity := poll.Names{}, cloud.Identity()
	for i, settings := range s.Accounts {
		place := at.At("accounts", i)
		a, err := settings.open(place, cloud, identity)
		if err := cmp.Or(err, names.Add(place, settings.Name)); err != nil {
			return poll.Source{}, err
		}
		accounts = append(accounts, a)
	}
	return poll.Source{Name: "azure_queue", Reader: accounts, Unconfigured: len(accounts) == 0, Advice: advice}, nil
}

type reader []*account

// Claim gives each account a lane.
func (r reader) Claim(request *workload.QueueRequest) (string, bool) {
	if request.Trigger.Type != "azure-queue" {
		return "", false
	}
	return accountOf(request), true
}

// accountOf returns the name of the trigger's account, if it can be seen.
func accountOf(request *workload.QueueRequest) string {
	metadata := request.Trigger.Metadata
	// KEDA prefers the authentication's connection to any other.
	if match := accountInConnection.FindStringSubmatch(metadata["connection"]); match != nil && !slices.Contains(request.AuthKeys, "connection") {
		return match[1]
	}
	annotated, _ := splitAnnotation(request.Queue)
	return strings.ToLower(cmp.Or(metadata["accountName"], annotated))
}

// splitAnnotation reads name, account/name or a queue's whole path.
func splitAnnotation(text string) (account, name string) {
	parts := append([]string{""}, strings.Split(text, "/")...)
	return parts[len(parts)-2], parts[len(parts)-1]
}

func path(account, name string) string {
	if !accountName.MatchString(account) {
		account = poll.Unknown
	}
	return poll.Path("azure", account, name)
}

func (r reader) Read(ctx context.Context, v *poll.Visit) {
	account, name := accountOf(v.Request), v.Request.Trigger.Metadata["queueName"]
	switch {
	case len(r) == 0:
		v.Note(noteUnconfigured)
		return
	case !queueName.MatchString(name):
		v.Note(noteUnnamed)
		return
	case account == "":
		v.Note(noteGuessed)
		var err error
		if account, err = r.search(ctx, v, name); err != nil {
			v.Report.Queues = []workload.Queue{v.Failed(path(account, name), err)}
			return
		}
		v.Report.Guessed = true
	}
	v.Report.Queues = []workload.Queue{r.read(ctx, v, account, name)}

	if v.Request.DeadLetterQueue != "" {
		if other, annotated := splitAnnotation(v.Request.DeadLetterQueue); queueName.MatchString(annotated) {
			v.AddDeadLetter(r.read(ctx, v, cmp.Or(other, account), annotated))
			return
		}
		v.Note(noteUnnamed)
	}
	if v.Report.Queues[0].Status != workload.StatusOK || !queueName.MatchString(name+"-poison") {
		return
	}
	// This is only a convention, and the queue is made with the first poison message.
	if poison := r.read(ctx, v, account, name+"-poison"); poison.Status == workload.StatusNotFound {
		v.Report.AwaitsDeadLetters = true
		v.Note(noteNoPoisonQueue)
	} else {
		v.AddDeadLetter(poison)
	}
}

// search returns the one listed account that has a queue of the name.
func (r reader) search(ctx context.Context, v *poll.Visit, name string) (string, error) {
	var holders, allowed []string
	var failure error
	for _, a := range r {
		_, err := a.depth(ctx, v, name)
		switch poll.StatusOf(err) {
		case workload.StatusRestricted:
			continue
		case workload.StatusOK:
			holders = append(holders, a.name)
		case workload.StatusNotFound:
		default:
			failure = cmp.Or(failure, err)
		}
		allowed = append(allowed, a.name)
	}
	failure = cmp.Or(failure, poll.Fail(workload.StatusNotFound))
	switch {
	case len(holders) == 1:
		return holders[0], nil
	case len(holders) > 1:
		return "", poll.Fail(workload.StatusAmbiguous)
	case len(allowed) == 1:
		return allowed[0], failure
	}
	return "", failure
}

func (r reader) read(ctx context.Context, v *poll.Visit, accountName, name string) workload.Queue {
	reading := workload.Queue{Path: path(accountName, name), Status: workload.StatusOK}
	i := slices.IndexFunc(r, func(a *account) bool { return a.name == accountName })
	if i < 0 {
		v.Note(noteUnconfigured)
		return v.Failed(reading.Path, poll.Fail(workload.StatusUnlisted))
	}
	depth, err := r[i].depth(ctx, v, name)
	if err != nil {
		return v.Failed(reading.Path, err)
	}
	reading.Depth = workload.Some(depth)
	switch {
	case !r[i].peeks:
	case depth == 0:
		reading.OldestAgeSeconds, reading.Redelivered = workload.Some(0.0), workload.Some(0.0)
	default:
		front, err := r[i].peek(ctx, v, name)
		if err != nil {
			v.Note("A peek failed, so message age is unseen.")
		}
		reading.OldestAgeSeconds, reading.Redelivered = front.age, front.redelivered
	}
	return reading
}
