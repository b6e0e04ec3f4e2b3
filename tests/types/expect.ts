type IsSame<Left, Right> = 0 extends 1 & Left
  ? false
  : [Left] extends [Right]
    ? [Right] extends [Left]
      ? true
      : false
    : false;

/** `typeOf(value).is<T>(true)` compiles only if the value has that very type, and never for `any`. */
export declare function typeOf<Actual>(value: Actual): {
  is<Expected>(proof: IsSame<Actual, Expected>): void;
};
