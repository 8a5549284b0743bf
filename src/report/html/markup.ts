import { plain } from '../../support/text.ts'

/** Markup that is already escaped. Plain strings interpolated into the `html` template are escaped as text. */
export interface Html {
  markup: string
}

export type HtmlContent = Html | string | number | false | null | undefined | HtmlContent[]

function render(content: HtmlContent): string {
  if (Array.isArray(content)) return content.map(render).join('')
  if (typeof content === 'number') return String(Math.round(content * 100) / 100)
  if (typeof content === 'string') return plain(content).replace(/[&<>"']/g, (char) => `&#${char.charCodeAt(0)};`)
  return content ? content.markup : ''
}

export const html = (parts: TemplateStringsArray, ...values: HtmlContent[]): Html => ({
  markup: parts.map((part, i) => part + render(values[i])).join(''),
})
