// The served page's own script, around the widget.

window.voila_heartbeat = () => {};
history.replaceState(null, "", location.pathname); // The token leaves the address bar.

// anywidget 0.11 gives a widget two seconds to load, and after that passes it no message. A slow
// phone takes longer.
const timeout = AbortSignal.timeout.bind(AbortSignal);
AbortSignal.timeout = (ms) => timeout(Math.max(ms, 120_000));

/** Draws the chat, says when its kernel has ended, and ends that when the visitor leaves. */
window.openChat = (kernelId, modelId) => {
  const POLL_MS = 5000;
  const FAILED = "The chat could not start. Try again, or tell whoever gave you this page.";
  const bar = document.getElementById("ended");
  let misses = 0;
  let timer;

  function say(text) {
    if (bar.firstChild.textContent !== text) bar.firstChild.textContent = text;
    bar.hidden = !text;
    document.getElementById("starting").hidden = !!text;
  }

  /** Asking does not count as activity, so it keeps no idle kernel alive. */
  async function check() {
    const reply = await fetch(`/api/kernels/${kernelId}`, { cache: "no-store" }).catch(() => null);
    if (reply?.status === 403 || reply?.status === 404) {
      say("This conversation has ended, most likely because it was idle for a while.");
      return;
    }
    misses = reply?.ok ? 0 : misses + 1;
    say(misses > 1 ? "The server does not answer. This page keeps trying." : "");
    timer = setTimeout(check, POLL_MS);
  }

  /** Voilà's own renderer gives up on a model that takes about two seconds to arrive. */
  async function draw() {
    if (!modelId) throw new Error("The kernel showed no widget.");
    while (!window.jupyterapp?.widgetManager?.restoredStatus) {
      await new Promise((resolve) => setTimeout(resolve, 25));
    }
    const manager = window.jupyterapp.widgetManager;
    const view = await manager.create_view(await manager.get_model(modelId));
    document.getElementById("chat").append(view.el);
  }

  timer = setTimeout(check, POLL_MS);
  draw().catch((error) => {
    console.error(error);
    clearTimeout(timer);
    say(FAILED);
  });

  // Voilà does this on beforeunload, which phones do not fire.
  addEventListener("pagehide", () => {
    const form = new FormData();
    form.append("_xsrf", document.cookie.match(/\b_xsrf=([^;]*)/)?.[1] ?? "");
    navigator.sendBeacon(`/voila/api/shutdown/${kernelId}`, form);
  });
};
