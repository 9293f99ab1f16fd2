// Start-up and signing in.

export const accessEn = {
  waitingForServer: "The server is not answering. Trying again…",
  unavailable: "The server or its sign-in service is not available just now. Trying again…",
  crowded: "Many people have just arrived. The chat opens within a minute…",
  keyTitle: "Enter the API key",
  keyText: "This agent is protected. The key is kept in this tab only, until you close it.",
  keyLabel: "API key",
  keyWrong: "That key was not accepted.",
  signIn: "Sign in",
  signInNeeded: "Sign in to continue.",
  signInIncomplete: "The sign-in was not completed. If that happens again, allow cookies for this site.",
  signInExpired: "Your sign-in has expired.",
  workIsKept: "You will come back to this place.",
  reloadToSignIn: "Reload the page.",
  signInOnSite: "Sign in on this site to use the chat.",
  siteTokenRefused: "The chat did not accept your sign-in. Reload the page, or sign in on this site again.",
  tokenNeeded:
    "This page has no sign-in of its own. Open it from the site or app where you sign in, or ask whoever runs it for the right address.",
  signOut: "Sign out",
  signOutTitle: "Sign out?",
  signOutDrops: "Messages that are not sent yet will be discarded: {count}.",
  signedOut: "You have signed out.",
  visitor: "Visitor",
};

/** @type {typeof accessEn} */
export const accessVi = {
  waitingForServer: "Máy chủ chưa phản hồi. Đang thử lại…",
  unavailable: "Máy chủ hoặc dịch vụ đăng nhập hiện không hoạt động. Đang thử lại…",
  crowded: "Đang có nhiều người truy cập. Cuộc trò chuyện sẽ mở trong vòng một phút…",
  keyTitle: "Nhập khóa API",
  keyText: "Trợ lý này được bảo vệ. Khóa chỉ được giữ trong thẻ này cho đến khi bạn đóng thẻ.",
  keyLabel: "Khóa API",
  keyWrong: "Khóa này không đúng.",
  signIn: "Đăng nhập",
  signInNeeded: "Hãy đăng nhập để tiếp tục.",
  signInIncomplete: "Việc đăng nhập chưa hoàn tất. Nếu lỗi lặp lại, hãy cho phép trang này dùng cookie.",
  signInExpired: "Phiên đăng nhập đã hết hạn.",
  workIsKept: "Bạn sẽ được đưa về đúng chỗ này.",
  reloadToSignIn: "Hãy tải lại trang.",
  signInOnSite: "Hãy đăng nhập vào trang web này để trò chuyện.",
  siteTokenRefused: "Phiên đăng nhập của bạn không được chấp nhận. Hãy tải lại trang, hoặc đăng nhập lại vào trang web này.",
  tokenNeeded:
    "Trang này không có phần đăng nhập riêng. Hãy mở nó từ trang web hoặc ứng dụng nơi bạn đăng nhập, hoặc hỏi người quản trị địa chỉ đúng.",
  signOut: "Đăng xuất",
  signOutTitle: "Đăng xuất?",
  signOutDrops: "Các tin nhắn chưa gửi sẽ bị bỏ: {count}.",
  signedOut: "Bạn đã đăng xuất.",
  visitor: "Khách",
};
