/** `X`, `x:latest` and `library/x` are one model. */
export function canonicalModel(model: string): string {
  const name = model.toLowerCase().replace(/^([^/]+\.ollama\.ai\/)?(library\/)?/, '')
  return /:[^/]*$/.test(name) ? name : `${name}:latest`
}

export const isSameModel = (a: string, b: string): boolean => canonicalModel(a) === canonicalModel(b)

const DATE = /\d{4}-\d\d-\d\d|(?<=-)\d\d-\d{2}(\d\d)?(?!\w)/g

/** Words in a model's name that only specify its release, size or file format. */
const DETAIL = /^(\d{3,}|v\d+|[ae]?\d+(\.\d+)?[bm]|i?q\d\w*|b?fp?\d+|instruct|it|chat|preview|exp|gguf|mlx|awq|free)$/

/** Splits a model's name into words, without any path, vendor or region before it. */
const listWords = (model: string) =>
  model
    .toLowerCase()
    .replace(/^.*[/\\]|^([a-z]+\.)+(?=[a-z]+-)/g, '')
    .replace(DATE, '')
    .replace(/\.gguf$/, '')
    .split(/[-:@ ]|(?<=\d)\.(?=\d+(?![\dbm]))|(?<=^[a-z]{2,})(?=\d)/)
    .filter((word) => word && word !== '0')

/** Whether `served` names the same model as `asked`, possibly with more detail such as a date or a quantization. */
export function isNameOf(asked: string, served: string): boolean {
  const [wanted, got] = [listWords(asked), listWords(served)]
  const lacking = wanted.filter((word) => !got.includes(word) && !/^(latest|free|nitro)$/.test(word))
  const isMoving = /-latest$/i.test(asked)
  const isDetail = (word: string) => DETAIL.test(word) || word === 'latest' || (isMoving && /^\d+$/.test(word))
  return lacking.length === 0 && got.every((word) => wanted.includes(word) || isDetail(word))
}
