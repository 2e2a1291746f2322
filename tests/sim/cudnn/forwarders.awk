# Writes a forwarding function for each prototype of cudnn.h, except the one named by `omit`.

function last_word(text) {
    sub(/.*[^A-Za-z0-9_]/, "", text)
    return text
}

BEGIN {
    RS = ";"
    print "#include \"cudnn/forwarder.h\""
}

/cudnn[A-Za-z0-9_]+\(/ {
    gsub(/[ \n]+/, " ")
    sub(/^ /, "")
    split($0, parts, /[()]/)
    name = last_word(parts[1])
    if (name == omit)
        next

    arguments = ""
    count = parts[2] == "void" ? 0 : split(parts[2], parameters, ",")
    for (i = 1; i <= count; i++)
        arguments = arguments (i > 1 ? ", " : "") last_word(parameters[i])
    printf "\n%s\n{\n    %sREAL(%s)(%s);\n}\n", $0, ($1 == "void" ? "" : "return "), name, arguments
}
