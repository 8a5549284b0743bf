export type Method = (...args: unknown[]) => unknown

/** Is called in a method's place. `call` is the method as it was, bound to the same object. */
type Wrapper<This> = (call: Method, args: unknown[], self: This) => unknown

/** Wraps a method of an object or a prototype, and returns the function that puts it back. */
export function wrap<This extends object>(host: This, name: string, wrapper: Wrapper<This>): () => void {
  const own = Object.getOwnPropertyDescriptor(host, name)
  // An inherited method is looked up on each call, so that a later patch further up still takes effect.
  const original = (): Method => own?.value ?? Reflect.get(Object.getPrototypeOf(host), name)
  function wrapped(this: This, ...args: unknown[]): unknown {
    return wrapper((...given) => original().apply(this, given), args, this)
  }
  Object.defineProperty(host, name, { value: wrapped, writable: true, configurable: true })
  return () => {
    // Someone has wrapped it in turn, and would be lost.
    if (Reflect.get(host, name) !== wrapped) return
    if (own) Object.defineProperty(host, name, own)
    else Reflect.deleteProperty(host, name)
  }
}
