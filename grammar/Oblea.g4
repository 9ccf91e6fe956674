grammar Oblea;

// The lexer puts this after `heap` in `heap (A, B)[n]`, which otherwise has the form of `f(a, b)[n]`.
tokens { Allocates, Numbers }

program     : packageDecl? item* EOF;
packageDecl : 'package' dottedName ';';
dottedName  : Name ('.' Name)*;
item        : importDecl | classDecl | statement | method;
importDecl  : 'import' dottedName ('.' all='*')? ';';

// Declarations

classDecl
    : modifier* keyword=('class' | 'interface') Name typeParams?
      ('extends' extended+=type (',' extended+=type)*)?
      ('implements' implemented+=type (',' implemented+=type)*)? '{' member* '}' ';'?;
member      : constructor | method | field;
constructor : modifier* Name params block;
method      : modifier* typeParams? type Name params (block | ';');
field       : modifier* type declarator (',' declarator)* ';';
modifier    : annotation | 'public' | 'private' | 'protected' | 'static' | 'final' | 'abstract' | 'default';
annotation  : '@' Name typeArgs? ('(' expression (',' expression)* ')')?;
typeParams  : '<' typeParam (',' typeParam)* '>';
typeParam   : Name ('extends' bound=type)? ('=' preset=type)?;
params      : '(' (param (',' param)*)? ')';
param       : isFinal='final'? type variadic='...'? Name ('=' expression)?;
declarator  : Name (('=' | '#=') initializer)?;
initializer : expression | braces;
braces      : '{' (Numbers | initializer (',' initializer)* ','?)? '}';

type
    : '(' (inputs+=type (',' inputs+=type)*)? ')' '->' output=type  # FunctionType
    | '(' type (',' type)+ ')' dimension*                           # TupleType
    | '(' type ')' dimension+                                       # GroupedType
    | '#'? name=(Name | ScalarType) typeArgs? dimension*            # NamedType
    ;
dimension : '[' ']';
typeArgs  : '<' (typeArg (',' typeArg)*)? '>';
typeArg   : type | '-'? Integer;

// Statements. `var`, `stack`, `heap` and `scope` are names that count as keywords only in context.

block : '{' statement* '}';
statement
    : block                                                             # BlockStatement
    | Name block                                                        # ScopeStatement
    | 'if' '(' expression ')' statement ('else' statement)?             # If
    | 'while' '(' expression ')' statement                              # While
    | 'do' statement 'while' '(' expression ')' ';'                     # DoWhile
    | 'for' '(' 'final'? type Name ':' expression ')' statement         # ForEach
    | 'for' '(' Name arguments ':' expression ')' statement             # ForEachTuple
    | 'for' '(' (local | first=expressions)? ';' test=expression? ';' next=expressions? ')' statement # For
    | 'return' expression? ';'                                          # Return
    | keyword=('break' | 'continue') ';'                                # Jump
    | 'assert' expression (':' expression)? ';'                         # Assert
    | 'try' block 'catch' '(' 'final'? type Name ')' block              # Try
    | ';'                                                               # Empty
    | local ';'                                                         # LocalStatement
    | expression ';'                                                    # ExpressionStatement
    ;
local       : isFinal='final'? type declarator (',' declarator)*;
expressions : expression (',' expression)*;

// Expressions. Binary operators form a flat list, which the AST builder folds by precedence: that
// parses a long sum without recursion.

expression
    : lambdaParams '->' (block | expression)                                 # Lambda
    | unary (binaryOp unary)* ('?' yes=expression ':' no=expression | assignOp value=expression)? # Operators
    ;
lambdaParams : Name | '(' (lambdaParam (',' lambdaParam)*)? ')';
lambdaParam  : 'final'? type? Name;
binaryOp
    : '*' | '/' | '%' | '@' | '+' | '-' | '<<' | '>' '>' | '<' | '<=' | '>' | '>=' | '==' | '!='
    | '&' | '^' | '|' | '&&' | '||';
assignOp
    : '=' | '#=' | '+=' | '-=' | '*=' | '/=' | '%=' | '@=' | '**=' | '&=' | '|=' | '^=' | '<<=' | '>>=';
unary
    : op=('-' | '+' | '!' | '~' | '++' | '--' | '#') unary  # Prefix
    | '(' ScalarType ')' unary                              # Cast
    | primary suffix* ('**' power=unary)?                   # Postfix
    | '(' Name typeArgs? ')' primary suffix* ('**' power=unary)?  # GenericCast
    ;
// A plain method call is a Select and a Call. An alternative of its own would be ambiguous with those
// two, and prediction would then read every argument list twice.
suffix
    : '.' Name typeArgs arguments   # GenericMethodCall
    | '.' Name                      # Select
    | '::' Name typeArgs?           # Reference
    | '[' index (',' index)* ','? ']'  # Subscript
    | Allocates? arguments          # Call
    | op=('++' | '--')              # Step
    | 'instanceof' Name             # InstanceOf
    ;
// In a subscript, the lexer reads `::` as two colons.
index  : rest='...' | first=expression bounds? | bounds;
bounds : ':' last=expression? (':' step=expression?)?;
primary
    : token=(Integer | Real | String | 'true' | 'false' | 'null' | 'this' | 'super')  # Literal
    | '(' expression (',' expression)* ')'                              # Parentheses
    | '[' (Numbers | expression (',' expression)* ','?)? ']'            # ArrayLiteral
    | Name Name typeArgs? arguments                                     # NewObject
    | Name itemType (('[' expression ']')+ dimension* | dimension+ braces)  # NewArray
    | Name typeArgs arguments                                           # GenericCall
    | ScalarType '.' Name                                               # ScalarMember
    | Name                                                              # Identifier
    ;
itemType
    : name=(Name | ScalarType) typeArgs?
    | Allocates '(' '(' (type (',' type)*)? ')' arrow='->' type ')'
    | Allocates '(' type (',' type)+ ')';
arguments : '(' (argument (',' argument)*)? ')';
argument  : (Name ':')? expression;

// Tokens

ScalarType
    : 'boolean' | 'uint8' | 'int8' | 'int16' | 'int32' | 'int64'
    | 'float16' | 'bfloat16' | 'float32' | 'float64';
Colon   : ':';
// Latin, Greek, Cyrillic and East Asian letters; whole Unicode classes would slow every start.
Name    : Letter (Letter | [0-9])*;
fragment Letter : [a-zA-Z_$\u00C0-\u00D6\u00D8-\u00F6\u00F8-\u052F\u3040-\uD7A3];
Integer : (Digits | '0' [xX] [0-9a-fA-F] [0-9a-fA-F_]* | '0' [bB] [01] [01_]*) [lL]?;
Real    : (Digits '.' Digits? | '.' Digits) Exponent? [fFdD]? | Digits (Exponent [fFdD]? | [fFdD]);
String  : '"' (~["\\\r\n] | '\\' ~[\r\n])* '"';
fragment Digits   : [0-9] ([0-9_]* [0-9])?;
fragment Exponent : [eE] [+-]? Digits;

Space        : [ \t\r\n\f]+ -> skip;
LineComment  : '//' ~[\r\n]* -> skip;
BlockComment : '/*' .*? '*/' -> skip;

// Never valid; the parser's front door reports them by name.
OpenString  : '"' (~["\\\r\n] | '\\' ~[\r\n])*;
OpenComment : '/*' (~'*' | '*'+ ~[*/])* '*'* EOF;
Stray       : .;
