//! A2A's operations, by name.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    SendMessage,
    SendStreamingMessage,
    GetTask,
    ListTasks,
    CancelTask,
    SubscribeToTask,
    CreatePushConfig,
    GetPushConfig,
    ListPushConfigs,
    DeletePushConfig,
    GetExtendedCard,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// A2A 1.0.
    Current,
    /// A2A 0.3.
    Legacy,
}

impl Method {
    /// The two versions have no JSON-RPC name in common, so a name tells its dialect.
    pub fn named(name: &str) -> Option<(Self, Dialect)> {
        use Dialect::{Current, Legacy};
        Some(match name {
            "SendMessage" => (Self::SendMessage, Current),
            "SendStreamingMessage" => (Self::SendStreamingMessage, Current),
            "GetTask" => (Self::GetTask, Current),
            "ListTasks" => (Self::ListTasks, Current),
            "CancelTask" => (Self::CancelTask, Current),
            "SubscribeToTask" => (Self::SubscribeToTask, Current),
            "CreateTaskPushNotificationConfig" => (Self::CreatePushConfig, Current),
            "GetTaskPushNotificationConfig" => (Self::GetPushConfig, Current),
            "ListTaskPushNotificationConfigs" => (Self::ListPushConfigs, Current),
            "DeleteTaskPushNotificationConfig" => (Self::DeletePushConfig, Current),
            "GetExtendedAgentCard" => (Self::GetExtendedCard, Current),
            "message/send" => (Self::SendMessage, Legacy),
            "message/stream" => (Self::SendStreamingMessage, Legacy),
            "tasks/get" => (Self::GetTask, Legacy),
            "tasks/cancel" => (Self::CancelTask, Legacy),
            "tasks/resubscribe" => (Self::SubscribeToTask, Legacy),
            "tasks/pushNotificationConfig/set" => (Self::CreatePushConfig, Legacy),
            "tasks/pushNotificationConfig/get" => (Self::GetPushConfig, Legacy),
            "tasks/pushNotificationConfig/list" => (Self::ListPushConfigs, Legacy),
            "tasks/pushNotificationConfig/delete" => (Self::DeletePushConfig, Legacy),
            "agent/getAuthenticatedExtendedCard" => (Self::GetExtendedCard, Legacy),
            _ => return None,
        })
    }
}
