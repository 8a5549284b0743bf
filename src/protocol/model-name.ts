/** `X`, `x:latest` and `library/x` are one model. */
export function canonicalModel(model: string): string {
  const name = model.toLowerCase().replace(/^([^/]+\.ollama\.ai\/)?(library\/)?/, '')
  return /:[^/]*$/.test(name) ? name : `${name}:latest`
}

export const isSameModel = (a: string, b: string): boolean => canonicalModel(a) === canonicalModel(b)
