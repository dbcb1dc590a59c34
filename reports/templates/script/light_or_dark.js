// The choice between light and dark, which the browser keeps for all reports.

const THEME_KEY = "rocmatrix-theme";

function restoreTheme() {
  try {
    document.documentElement.style.colorScheme = localStorage.getItem(THEME_KEY) ?? "";
  } catch {
    // A sandboxed page has no storage, and follows the system's choice.
  }
}

function switchTheme() {
  const { style } = document.documentElement;
  const isDark = style.colorScheme
    ? style.colorScheme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
  try {
    localStorage.setItem(THEME_KEY, style.colorScheme);
  } catch {
    // The choice then lasts until the page is loaded again.
  }
}
