// Requests to the server. The token is kept for this tab alone, and is in no address or cookie.

export const keepToken = (token) => sessionStorage.setItem("token", token);

// A header takes only ASCII.
const asHeader = (value) =>
  JSON.stringify(value).replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);

export async function request(action, fields = {}, body = "", signal = undefined) {
  const headers = {
    Authorization: `Bearer ${sessionStorage.getItem("token")}`,
    "Cellkeep-Arguments": asHeader(fields),
  };
  let response;
  try {
    response = await fetch(`api/${action}`, { method: "POST", headers, body, signal });
  } catch (error) {
    throw error.name === "AbortError" ? error : new Error("The server does not answer.");
  }
  if (response.ok) return response;
  const reason = (await response.text()).trim();
  const sentence = reason.charAt(0).toUpperCase() + reason.slice(1);
  throw Object.assign(new Error(sentence), { status: response.status });
}

// Ends after that time, or when the page comes into sight or goes out of it.
export function pause(ms) {
  return new Promise((resolve) => {
    const end = () => {
      document.removeEventListener("visibilitychange", end);
      resolve();
    };
    document.addEventListener("visibilitychange", end);
    setTimeout(end, ms);
  });
}
