//! A refusal as `{"error": "..."}` with a fitting status.

use actix_web::{
    HttpResponse, ResponseError,
    http::{StatusCode, header},
};
use jiff::Timestamp;
use serde_json::json;

use crate::service::Problem;

const RETRY_AFTER_SECONDS: u32 = 5;

impl ResponseError for Problem {
    fn status_code(&self) -> StatusCode {
        match self {
            Self::Malformed(_) => StatusCode::BAD_REQUEST,
            Self::Unauthorized(_) => StatusCode::UNAUTHORIZED,
            Self::Forbidden(_) => StatusCode::FORBIDDEN,
            Self::NotFound(_) | Self::NoSuchAgent(_) => StatusCode::NOT_FOUND,
            Self::Conflict(_) => StatusCode::CONFLICT,
            Self::Stalled => StatusCode::REQUEST_TIMEOUT,
            Self::TooLarge(_) => StatusCode::PAYLOAD_TOO_LARGE,
            Self::Failed(_) => StatusCode::UNPROCESSABLE_ENTITY,
            Self::TooManyOpenTasks | Self::OverBudget(_) => StatusCode::TOO_MANY_REQUESTS,
            Self::Unavailable(_) | Self::Busy => StatusCode::SERVICE_UNAVAILABLE,
        }
    }

    fn error_response(&self) -> HttpResponse {
        let mut response = HttpResponse::build(self.status_code());
        let mut body = json!({"error": self.to_string()});
        match self {
            Self::OverBudget(cause) => {
                body["budget"] = json!(cause.limit);
                let seconds = cause.until.as_second() - Timestamp::now().as_second();
                response.insert_header((header::RETRY_AFTER, seconds.max(1)))
            }
            Self::Unauthorized(_) => response.insert_header((header::WWW_AUTHENTICATE, "Bearer")),
            Self::Unavailable(_) | Self::Busy | Self::TooManyOpenTasks => {
                response.insert_header((header::RETRY_AFTER, RETRY_AFTER_SECONDS))
            }
            Self::Stalled => response.force_close(),
            _ => &mut response,
        };
        response.json(body)
    }
}
