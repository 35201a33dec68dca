package wire

// TxSelect makes the channel transactional.
type TxSelect struct{}

func (*TxSelect) ID() MethodID { return IDTxSelect }
func (*TxSelect) walk(*codec)  {}

// TxSelectOk answers [TxSelect].
type TxSelectOk struct{}

func (*TxSelectOk) ID() MethodID { return IDTxSelectOk }
func (*TxSelectOk) walk(*codec)  {}

// TxCommit applies the publishes and settlements held so far.
type TxCommit struct{}

func (*TxCommit) ID() MethodID { return IDTxCommit }
func (*TxCommit) walk(*codec)  {}

// TxCommitOk answers [TxCommit].
type TxCommitOk struct{}

func (*TxCommitOk) ID() MethodID { return IDTxCommitOk }
func (*TxCommitOk) walk(*codec)  {}

// TxRollback discards the publishes and settlements held so far.
type TxRollback struct{}

func (*TxRollback) ID() MethodID { return IDTxRollback }
func (*TxRollback) walk(*codec)  {}

// TxRollbackOk answers [TxRollback].
type TxRollbackOk struct{}

func (*TxRollbackOk) ID() MethodID { return IDTxRollbackOk }
func (*TxRollbackOk) walk(*codec)  {}
