export const byId = <E extends HTMLElement = HTMLElement>(id: string): E => document.getElementById(id) as E;

/** Strings become text nodes, so a name from a model can never be markup. */
export function element<Tag extends keyof HTMLElementTagNameMap>(tag: Tag, ...children: (Node | string)[]) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

export function say(status: HTMLElement, text: string, isError = false): void {
  status.textContent = text;
  status.classList.toggle("error", isError);
}

/** The library mounts picked files in a folder of its own, which means nothing to a visitor. */
export const messageOf = (error: unknown): string => (error as Error).message.replace(/picked:\/\/\d+\/?/g, "");

/** Runs some work, and shows its failure in a status line. */
export async function reporting(status: HTMLElement, work: () => Promise<void>): Promise<void> {
  try {
    await work();
  } catch (error) {
    say(status, messageOf(error), true);
  }
}
