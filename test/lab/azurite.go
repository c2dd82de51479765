package lab

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"strconv"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azqueue/v2"
)

// AzureAccount is Azurite's one storage account.
const AzureAccount = "labaccount"

var (
	azuritePin = NPM("azurite@3.35.0")
	// AzureKey is the account's dummy key.
	AzureKey = base64.StdEncoding.EncodeToString([]byte(BrokerPassword))
)

// Azurite is Microsoft's emulator of Azure Storage Queue.
type Azurite struct {
	// Addr is 127.0.0.1:port, and Connection the account's connection string.
	Addr, Connection string
	Service          *azqueue.ServiceClient
}

// StartAzurite starts an emulator with no queues.
func (l *Lab) StartAzurite(ctx context.Context) (_ *Azurite, err error) {
	port := FreePort()
	a := &Azurite{Addr: Loopback(port)}
	a.Connection = fmt.Sprintf("DefaultEndpointsProtocol=http;AccountName=%s;AccountKey=%s;QueueEndpoint=http://%s/%[1]s", AzureAccount, AzureKey, a.Addr)
	path, pathErr := azuritePin.Path(ctx, "azurite-queue")
	a.Service, err = azqueue.NewServiceClientFromConnectionString(a.Connection, nil)
	if err := cmp.Or(pathErr, err); err != nil {
		return nil, err
	}
	return a, l.Run(ctx, &Process{
		Name: "azurite", Path: path, Env: []string{"AZURITE_ACCOUNTS=" + AzureAccount + ":" + AzureKey}, Ready: ReadyTCP(a.Addr),
		Args: []string{"--queueHost", "127.0.0.1", "--queuePort", strconv.Itoa(port), "--inMemoryPersistence", "--silent", "--skipApiVersionCheck", "--disableTelemetry"},
	})
}

// Trigger asks for one worker for each message in a queue.
func (a *Azurite) Trigger(name string) Trigger {
	return Trigger{Type: "azure-queue", Metadata: map[string]string{"connection": a.Connection, "queueName": name, "queueLength": "1"}}
}
