//! The sentences that the engine itself says to users.

use serde_json::Value;

use super::{
    approval::{Action, Approval, Receipt, ReceiptStatus},
    claims::Correction,
    language::Language,
    report::Question,
    text::{code_span, one_line},
};

/// Between a request to an agent and the message that it came from.
pub const OWN_WORDS: &str = "\n\nThe user also said: ";

pub fn apology(language: Language) -> &'static str {
    language.pick(
        "Sorry, I could not finish this request. Please try again, or ask for one thing at a time.",
        "Xin lỗi, mình chưa hoàn thành được yêu cầu này. Bạn thử lại, hoặc hỏi từng việc một nhé.",
    )
}

pub fn no_answer(language: Language) -> &'static str {
    language.pick(
        "I could not write a full answer, but here is where things stand.",
        "Mình chưa viết được câu trả lời đầy đủ, nhưng tình hình hiện tại như sau.",
    )
}

pub fn truncated(language: Language) -> &'static str {
    language.pick("**This answer was cut short.**", "**Câu trả lời này bị cắt giữa chừng.**")
}

pub fn specialist_asks(language: Language, question: &Question) -> String {
    format!("**{} {}:** {}", question.agent, language.pick("asks", "hỏi"), code_span(&question.text))
}

/// Plain text, for the page to show as it is.
pub fn correction(language: Language, correction: &Correction) -> String {
    match correction {
        Correction::Nothing => language.pick(
            "Nothing was booked, changed, cancelled or refunded in this reply.",
            "Không có gì được đặt, thay đổi, huỷ hay hoàn tiền trong lượt trả lời này.",
        ),
        Correction::NothingNew => language.pick(
            "Nothing new was booked, changed, cancelled or refunded in this reply.",
            "Không có gì mới được đặt, thay đổi, huỷ hay hoàn tiền trong lượt trả lời này.",
        ),
        Correction::NothingElse => language.pick(
            "Apart from what is listed below, nothing was booked, changed, cancelled or refunded in this reply.",
            "Ngoài những việc nêu dưới đây, không có gì được đặt, thay đổi, huỷ hay hoàn tiền trong lượt trả lời này.",
        ),
        Correction::NothingApproved(agents) => {
            let agents = agents.join(", ");
            return language.pick(
                format!("Nothing was booked, changed, cancelled or refunded with your approval in this reply. Only {agents} can say whether it did anything by itself."),
                format!("Không có gì được đặt, thay đổi, huỷ hay hoàn tiền với sự đồng ý của bạn trong lượt trả lời này. Chỉ {agents} mới biết mình có tự làm gì hay không."),
            );
        }
    }
    .to_owned()
}

/// Stands in the history for a click.
pub fn decided(language: Language, approved: bool) -> &'static str {
    if approved {
        language.pick("I approve.", "Tôi đồng ý.")
    } else {
        language.pick("I decline.", "Tôi từ chối.")
    }
}

/// Added to an approved request, so that a plain agent does not ask again.
pub fn confirmed(language: Language) -> &'static str {
    language.pick(
        "The user has confirmed this request. Carry it out now, without asking again.",
        "Người dùng đã xác nhận yêu cầu này. Hãy thực hiện ngay, không cần hỏi lại.",
    )
}

pub fn needs_single_replica(language: Language) -> &'static str {
    language.pick(
        "This server's store cannot keep two replicas from both sending an approved action. Its operator must set DATABASE_URL, or SINGLE_REPLICA=1 if only one replica runs.",
        "Kho dữ liệu của máy chủ này không ngăn được hai bản sao cùng gửi một thao tác. Người vận hành cần đặt DATABASE_URL, hoặc SINGLE_REPLICA=1 nếu chỉ chạy một bản sao.",
    )
}

pub fn question(language: Language, approvals: &[Approval], typed_yes: bool) -> String {
    if approvals.is_empty() {
        return String::new();
    }
    let opening = language
        .pick("**Please confirm.** Nothing has been sent yet:", "**Vui lòng xác nhận.** Chưa có gì được gửi đi:");
    let warning = language
        .pick(" **An earlier attempt may already have gone through.**", " **Lần thử trước có thể đã được thực hiện.**");
    let line = |approval: &Approval| {
        format!(
            "- {}{}\n",
            describe(&approval.target, &approval.action),
            if approval.may_repeat { warning } else { "" }
        )
    };
    let closing = if typed_yes {
        language.pick(
            "Reply **yes** to go ahead. Any other message cancels this.",
            "Trả lời **đồng ý** để thực hiện. Tin nhắn khác sẽ huỷ yêu cầu này.",
        )
    } else {
        language.pick(
            "Choose Approve or Decline; a typed yes does not count here.",
            "Hãy chọn Đồng ý hoặc Từ chối; tin nhắn không được tính là xác nhận.",
        )
    };
    format!("{opening}\n\n{}\n{closing}", approvals.iter().map(line).collect::<String>())
}

pub fn receipt(language: Language, receipt: &Receipt) -> String {
    let verdict = match receipt.status {
        ReceiptStatus::Done => language.pick("Done", "Đã thực hiện"),
        ReceiptStatus::Answered => language.pick("Sent and answered", "Đã gửi và có phản hồi"),
        ReceiptStatus::Failed => language.pick("Failed", "Không thành công"),
        ReceiptStatus::Declined => language.pick("Declined, so not sent", "Đã từ chối nên không gửi"),
        ReceiptStatus::Expired => language.pick(
            "Expired, so not sent; ask again if you still want it",
            "Đã hết hạn nên không gửi; hãy yêu cầu lại nếu bạn vẫn cần",
        ),
        ReceiptStatus::Unknown => language.pick(
            "Sent, but the outcome is unknown; check before asking again",
            "Đã gửi nhưng chưa rõ kết quả; hãy kiểm tra trước khi yêu cầu lại",
        ),
    };
    let line = format!("**{verdict}:** {}", describe(&receipt.target, &receipt.action));
    match one_line(&receipt.result, 600) {
        result if result.is_empty() => line,
        result => format!("{line} → {}", code_span(&result)),
    }
}

/// The whole action, with every value in a code span so that none can pose as our words.
fn describe(target: &str, action: &Action) -> String {
    let plain = |name: &str| {
        let is_word = name.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-".contains(letter));
        if is_word { name.to_owned() } else { code_span(name) }
    };
    let details = match action {
        Action::Request { request } => code_span(request),
        Action::Tool { tool, arguments: Value::Object(fields) } => {
            let shown = |value: &Value| {
                value.as_str().filter(|text| !text.is_empty()).map_or_else(|| value.to_string(), str::to_owned)
            };
            let fields = fields.iter().map(|(name, value)| format!("{} {}", plain(name), code_span(&shown(value))));
            format!("{} ({})", code_span(tool), fields.collect::<Vec<_>>().join(", "))
        }
        Action::Tool { tool, arguments } => format!("{} {}", code_span(tool), code_span(&arguments.to_string())),
    };
    format!("{}: {details}", plain(target))
}
