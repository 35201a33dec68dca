package wire

// The methods of AMQP 0-9-1, with RabbitMQ's extensions.
const (
	IDConnectionStart          MethodID = 10<<16 | 10
	IDConnectionStartOk        MethodID = 10<<16 | 11
	IDConnectionSecure         MethodID = 10<<16 | 20
	IDConnectionSecureOk       MethodID = 10<<16 | 21
	IDConnectionTune           MethodID = 10<<16 | 30
	IDConnectionTuneOk         MethodID = 10<<16 | 31
	IDConnectionOpen           MethodID = 10<<16 | 40
	IDConnectionOpenOk         MethodID = 10<<16 | 41
	IDConnectionClose          MethodID = 10<<16 | 50
	IDConnectionCloseOk        MethodID = 10<<16 | 51
	IDConnectionBlocked        MethodID = 10<<16 | 60
	IDConnectionUnblocked      MethodID = 10<<16 | 61
	IDConnectionUpdateSecret   MethodID = 10<<16 | 70
	IDConnectionUpdateSecretOk MethodID = 10<<16 | 71

	IDChannelOpen    MethodID = 20<<16 | 10
	IDChannelOpenOk  MethodID = 20<<16 | 11
	IDChannelFlow    MethodID = 20<<16 | 20
	IDChannelFlowOk  MethodID = 20<<16 | 21
	IDChannelClose   MethodID = 20<<16 | 40
	IDChannelCloseOk MethodID = 20<<16 | 41

	IDAccessRequest   MethodID = 30<<16 | 10
	IDAccessRequestOk MethodID = 30<<16 | 11

	IDExchangeDeclare   MethodID = 40<<16 | 10
	IDExchangeDeclareOk MethodID = 40<<16 | 11
	IDExchangeDelete    MethodID = 40<<16 | 20
	IDExchangeDeleteOk  MethodID = 40<<16 | 21
	IDExchangeBind      MethodID = 40<<16 | 30
	IDExchangeBindOk    MethodID = 40<<16 | 31
	IDExchangeUnbind    MethodID = 40<<16 | 40
	IDExchangeUnbindOk  MethodID = 40<<16 | 51

	IDQueueDeclare   MethodID = 50<<16 | 10
	IDQueueDeclareOk MethodID = 50<<16 | 11
	IDQueueBind      MethodID = 50<<16 | 20
	IDQueueBindOk    MethodID = 50<<16 | 21
	IDQueuePurge     MethodID = 50<<16 | 30
	IDQueuePurgeOk   MethodID = 50<<16 | 31
	IDQueueDelete    MethodID = 50<<16 | 40
	IDQueueDeleteOk  MethodID = 50<<16 | 41
	IDQueueUnbind    MethodID = 50<<16 | 50
	IDQueueUnbindOk  MethodID = 50<<16 | 51

	IDBasicQos          MethodID = 60<<16 | 10
	IDBasicQosOk        MethodID = 60<<16 | 11
	IDBasicConsume      MethodID = 60<<16 | 20
	IDBasicConsumeOk    MethodID = 60<<16 | 21
	IDBasicCancel       MethodID = 60<<16 | 30
	IDBasicCancelOk     MethodID = 60<<16 | 31
	IDBasicPublish      MethodID = 60<<16 | 40
	IDBasicReturn       MethodID = 60<<16 | 50
	IDBasicDeliver      MethodID = 60<<16 | 60
	IDBasicGet          MethodID = 60<<16 | 70
	IDBasicGetOk        MethodID = 60<<16 | 71
	IDBasicGetEmpty     MethodID = 60<<16 | 72
	IDBasicAck          MethodID = 60<<16 | 80
	IDBasicReject       MethodID = 60<<16 | 90
	IDBasicRecoverAsync MethodID = 60<<16 | 100
	IDBasicRecover      MethodID = 60<<16 | 110
	IDBasicRecoverOk    MethodID = 60<<16 | 111
	IDBasicNack         MethodID = 60<<16 | 120

	IDConfirmSelect   MethodID = 85<<16 | 10
	IDConfirmSelectOk MethodID = 85<<16 | 11

	IDTxSelect     MethodID = 90<<16 | 10
	IDTxSelectOk   MethodID = 90<<16 | 11
	IDTxCommit     MethodID = 90<<16 | 20
	IDTxCommitOk   MethodID = 90<<16 | 21
	IDTxRollback   MethodID = 90<<16 | 30
	IDTxRollbackOk MethodID = 90<<16 | 31
)

var methods = map[MethodID]struct {
	name   string
	create func() Method
}{
	IDConnectionStart:          {"connection.start", create[ConnectionStart]},
	IDConnectionStartOk:        {"connection.start-ok", create[ConnectionStartOk]},
	IDConnectionSecure:         {"connection.secure", create[ConnectionSecure]},
	IDConnectionSecureOk:       {"connection.secure-ok", create[ConnectionSecureOk]},
	IDConnectionTune:           {"connection.tune", create[ConnectionTune]},
	IDConnectionTuneOk:         {"connection.tune-ok", create[ConnectionTuneOk]},
	IDConnectionOpen:           {"connection.open", create[ConnectionOpen]},
	IDConnectionOpenOk:         {"connection.open-ok", create[ConnectionOpenOk]},
	IDConnectionClose:          {"connection.close", create[ConnectionClose]},
	IDConnectionCloseOk:        {"connection.close-ok", create[ConnectionCloseOk]},
	IDConnectionBlocked:        {"connection.blocked", create[ConnectionBlocked]},
	IDConnectionUnblocked:      {"connection.unblocked", create[ConnectionUnblocked]},
	IDConnectionUpdateSecret:   {"connection.update-secret", create[ConnectionUpdateSecret]},
	IDConnectionUpdateSecretOk: {"connection.update-secret-ok", create[ConnectionUpdateSecretOk]},

	IDChannelOpen:    {"channel.open", create[ChannelOpen]},
	IDChannelOpenOk:  {"channel.open-ok", create[ChannelOpenOk]},
	IDChannelFlow:    {"channel.flow", create[ChannelFlow]},
	IDChannelFlowOk:  {"channel.flow-ok", create[ChannelFlowOk]},
	IDChannelClose:   {"channel.close", create[ChannelClose]},
	IDChannelCloseOk: {"channel.close-ok", create[ChannelCloseOk]},

	IDAccessRequest:   {"access.request", create[AccessRequest]},
	IDAccessRequestOk: {"access.request-ok", create[AccessRequestOk]},

	IDExchangeDeclare:   {"exchange.declare", create[ExchangeDeclare]},
	IDExchangeDeclareOk: {"exchange.declare-ok", create[ExchangeDeclareOk]},
	IDExchangeDelete:    {"exchange.delete", create[ExchangeDelete]},
	IDExchangeDeleteOk:  {"exchange.delete-ok", create[ExchangeDeleteOk]},
	IDExchangeBind:      {"exchange.bind", create[ExchangeBind]},
	IDExchangeBindOk:    {"exchange.bind-ok", create[ExchangeBindOk]},
	IDExchangeUnbind:    {"exchange.unbind", create[ExchangeUnbind]},
	IDExchangeUnbindOk:  {"exchange.unbind-ok", create[ExchangeUnbindOk]},

	IDQueueDeclare:   {"queue.declare", create[QueueDeclare]},
	IDQueueDeclareOk: {"queue.declare-ok", create[QueueDeclareOk]},
	IDQueueBind:      {"queue.bind", create[QueueBind]},
	IDQueueBindOk:    {"queue.bind-ok", create[QueueBindOk]},
	IDQueuePurge:     {"queue.purge", create[QueuePurge]},
	IDQueuePurgeOk:   {"queue.purge-ok", create[QueuePurgeOk]},
	IDQueueDelete:    {"queue.delete", create[QueueDelete]},
	IDQueueDeleteOk:  {"queue.delete-ok", create[QueueDeleteOk]},
	IDQueueUnbind:    {"queue.unbind", create[QueueUnbind]},
	IDQueueUnbindOk:  {"queue.unbind-ok", create[QueueUnbindOk]},

	IDBasicQos:          {"basic.qos", create[BasicQos]},
	IDBasicQosOk:        {"basic.qos-ok", create[BasicQosOk]},
	IDBasicConsume:      {"basic.consume", create[BasicConsume]},
	IDBasicConsumeOk:    {"basic.consume-ok", create[BasicConsumeOk]},
	IDBasicCancel:       {"basic.cancel", create[BasicCancel]},
	IDBasicCancelOk:     {"basic.cancel-ok", create[BasicCancelOk]},
	IDBasicPublish:      {"basic.publish", create[BasicPublish]},
	IDBasicReturn:       {"basic.return", create[BasicReturn]},
	IDBasicDeliver:      {"basic.deliver", create[BasicDeliver]},
	IDBasicGet:          {"basic.get", create[BasicGet]},
	IDBasicGetOk:        {"basic.get-ok", create[BasicGetOk]},
	IDBasicGetEmpty:     {"basic.get-empty", create[BasicGetEmpty]},
	IDBasicAck:          {"basic.ack", create[BasicAck]},
	IDBasicReject:       {"basic.reject", create[BasicReject]},
	IDBasicRecoverAsync: {"basic.recover-async", create[BasicRecoverAsync]},
	IDBasicRecover:      {"basic.recover", create[BasicRecover]},
	IDBasicRecoverOk:    {"basic.recover-ok", create[BasicRecoverOk]},
	IDBasicNack:         {"basic.nack", create[BasicNack]},

	IDConfirmSelect:   {"confirm.select", create[ConfirmSelect]},
	IDConfirmSelectOk: {"confirm.select-ok", create[ConfirmSelectOk]},

	IDTxSelect:     {"tx.select", create[TxSelect]},
	IDTxSelectOk:   {"tx.select-ok", create[TxSelectOk]},
	IDTxCommit:     {"tx.commit", create[TxCommit]},
	IDTxCommitOk:   {"tx.commit-ok", create[TxCommitOk]},
	IDTxRollback:   {"tx.rollback", create[TxRollback]},
	IDTxRollbackOk: {"tx.rollback-ok", create[TxRollbackOk]},
}

func create[M any, P interface {
	*M
	Method
}]() Method {
	return P(new(M))
}
